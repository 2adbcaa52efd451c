"""What Node's tools need of the machine."""

from trueloop.ecosystems.toolchain import Toolchain

TOOLCHAIN = Toolchain(
    variables=(
        "NODE_(PATH|OPTIONS|ENV|EXTRA_CA_CERTS)|NVM_DIR|VOLTA_HOME|PNPM_HOME",
        "(?i:npm_config_registry)|PLAYWRIGHT_BROWSERS_PATH",
    ),
    check_env={"npm_config_update_notifier": "false", "npm_config_fund": "false", "npm_config_yes": "false"},
    homes=(".nvm", ".volta", ".bun", ".local/share/fnm", ".local/share/pnpm", ".cache/node", ".cache/ms-playwright"),
    version_files=(".nvmrc",),
    package_folders=("node_modules",),
    ignored_package_folders=(".yarn", ".pnp.cjs", ".pnp.loader.mjs"),
    package_litter=(".cache", ".vite", ".vite-temp", ".vitest"),
)
