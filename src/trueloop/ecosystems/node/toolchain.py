"""What Node's tools need of the machine."""

from trueloop.ecosystems.toolchain import Toolchain

TOOLCHAIN = Toolchain(
    variables=(
        "NODE_(PATH|OPTIONS|ENV|EXTRA_CA_CERTS)|NVM_DIR|VOLTA_HOME|PNPM_HOME",
        "(?i:npm_config_(registry|userconfig|cafile|strict_ssl|(prefer_)?offline|legacy_peer_deps|ignore_scripts))",
        "YARN_(REGISTRY|NPM_REGISTRY_SERVER)|COREPACK_(HOME|NPM_REGISTRY|INTEGRITY_KEYS)|PLAYWRIGHT_BROWSERS_PATH",
    ),
    check_env={"npm_config_update_notifier": "false", "npm_config_fund": "false", "npm_config_yes": "false"},
    homes=(".nvm", ".volta", ".bun", ".local/share/fnm", ".cache/ms-playwright", "Library/Caches/ms-playwright"),
    package_caches=(".local/share/pnpm", ".cache/node", ".yarn/berry", "Library/pnpm"),
    caches_by_variable={"PNPM_HOME": (".",), "COREPACK_HOME": (".",)},
    settings=(".npmrc", ".yarnrc", ".yarnrc.yml", ".config/pnpm/rc", ".config/pnpm/config.yaml"),
    settings_by_variable={"NPM_CONFIG_USERCONFIG": (".",), "npm_config_userconfig": (".",)},
    sandbox_env={"npm_config_cache": "~/.cache/npm"},
    version_files=(".nvmrc",),
    package_folders=("node_modules",),
    ignored_package_folders=(".yarn", ".pnp.cjs", ".pnp.loader.mjs"),
    litter=(".pnpm-store",),
    package_litter=(".cache", ".vite", ".vite-temp", ".vitest"),
)
