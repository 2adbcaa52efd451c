"""What Go's tools need of the machine."""

from trueloop.ecosystems.toolchain import Toolchain

TOOLCHAIN = Toolchain(
    variables=(
        "GO(PATH|ROOT|MODCACHE|TOOLCHAIN|(NO)?PROXY|PRIVATE|(NO)?SUMDB|INSECURE|VCS)",
        r"GO(FLAGS|ENV|EXPERIMENT|DEBUG|WORK|111MODULE|AMD64|ARCH|OS)|CGO_\w+",
    ),
    homes=("sdk",),
    package_caches=("go/pkg",),
    caches_by_variable={"GOPATH": ("pkg",), "GOMODCACHE": (".",)},
    settings=(".config/go/env",),
    settings_by_variable={"GOENV": (".",)},
    sandbox_env={"GOCACHE": "~/.cache/go-build"},
    parts_by_variable={"GOPATH": ("bin",)},
    marks=("pkg/include/textflag.h",),
    ignored_package_folders=("vendor",),
)
