find_package(Threads REQUIRED)
if(NOT TARGET absl::status)
  find_package(absl REQUIRED)
endif()

# xxHash is compiled in from its header, so nothing links to it.
find_path(ONCELOG_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(ONCELOG_LZ4 QUIET IMPORTED_TARGET liblz4)
  pkg_check_modules(ONCELOG_ZSTD QUIET IMPORTED_TARGET libzstd)
endif()
