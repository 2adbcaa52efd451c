"""What Java's tools need of the machine."""

from trueloop.ecosystems.toolchain import Toolchain

TOOLCHAIN = Toolchain(
    variables=("(JAVA|MAVEN|M2)_HOME|MAVEN_(OPTS|ARGS)|GRADLE_OPTS|(JAVA_TOOL|JDK_JAVA)_OPTIONS",),
    homes=(".sdkman", ".m2/wrapper"),
    package_caches=(".m2/repository", ".gradle/caches", ".gradle/wrapper"),
    parts_by_variable={"M2_HOME": ("bin", "boot", "conf", "lib")},
    marks=("lib/jvm.cfg", "jre", "bin/m2.conf"),
    build_folders=("target",),
)
