# check.sh builds this program outside the checkout. Here it only meets the warnings and the linter.
add_library(packaging_core OBJECT core.cc)
oncelog_configure(packaging_core)
target_compile_options(packaging_core PRIVATE -fno-exceptions)
target_link_libraries(packaging_core PRIVATE oncelog::oncelog)
