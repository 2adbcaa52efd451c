"""What Rust's tools need of the machine."""

from trueloop.ecosystems.toolchain import Toolchain

TOOLCHAIN = Toolchain(
    variables=(
        "CARGO_HOME|RUSTUP_(HOME|TOOLCHAIN)|RUST_(TEST_THREADS|MIN_STACK)",
        r"(CARGO_ENCODED_)?RUST(DOC)?FLAGS|CARGO_BUILD_(RUSTFLAGS|TARGET)|CARGO_PROFILE_\w+",
        r"CARGO_(NET_\w+|HTTP_(CAINFO|PROXY|TIMEOUT)|REGISTRY_DEFAULT|REGISTRIES_\w+_(INDEX|PROTOCOL))",
    ),
    homes=(".rustup", ".cargo/bin"),
    package_caches=(".cargo/registry", ".cargo/git"),
    caches_by_variable={"CARGO_HOME": ("registry", "git")},
    settings=(".cargo/config.toml", ".cargo/config"),
    settings_by_variable={"CARGO_HOME": ("config.toml", "config")},
    parts_by_variable={"CARGO_HOME": ("bin",)},
    build_folders=("target",),
)
