"""What Rust's tools need of the machine."""

from trueloop.ecosystems.toolchain import Toolchain

TOOLCHAIN = Toolchain(
    variables=(
        "CARGO_HOME|RUSTUP_(HOME|TOOLCHAIN)|RUST_(TEST_THREADS|MIN_STACK)",
        r"(CARGO_ENCODED_)?RUST(DOC)?FLAGS|CARGO_BUILD_(RUSTFLAGS|TARGET)|CARGO_PROFILE_\w+",
    ),
    homes=(".rustup", ".cargo/bin", ".cargo/config.toml"),
    package_caches=(".cargo/registry", ".cargo/git"),
    parts_by_variable={"CARGO_HOME": ("bin", "registry", "git", "config.toml")},
    build_folders=("target",),
)
