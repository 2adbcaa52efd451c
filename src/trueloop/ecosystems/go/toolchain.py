"""What Go's tools need of the machine."""

from trueloop.ecosystems.toolchain import Toolchain

TOOLCHAIN = Toolchain(
    variables=(
        "GO(PATH|ROOT|MODCACHE|TOOLCHAIN|(NO)?PROXY|PRIVATE|(NO)?SUMDB)",
        r"GO(FLAGS|ENV|EXPERIMENT|DEBUG|WORK|111MODULE|AMD64|ARCH|OS)|CGO_\w+",
    ),
    homes=("sdk", ".config/go/env"),
    package_caches=("go/pkg",),
    parts_by_variable={"GOPATH": ("bin", "pkg"), "XDG_CONFIG_HOME": ("go/env",)},
    marks=("pkg/include/textflag.h",),
    ignored_package_folders=("vendor",),
)
