"""What Java's tools need of the machine."""

from trueloop.ecosystems.toolchain import Toolchain

TOOLCHAIN = Toolchain(
    variables=("(JAVA|MAVEN|M2)_HOME|MAVEN_(OPTS|ARGS)|GRADLE_OPTS|(JAVA_TOOL|JDK_JAVA)_OPTIONS",),
    homes=(".sdkman",),
    package_caches=(".m2/repository", ".m2/wrapper", ".gradle/caches", ".gradle/wrapper"),
    settings=(".m2/settings.xml", ".m2/toolchains.xml"),
    parts_by_variable={"M2_HOME": ("bin", "boot", "conf", "lib")},
    marks=("lib/jvm.cfg", "jre", "bin/m2.conf"),
    build_folders=("target",),
)
