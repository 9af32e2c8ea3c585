# Finds a C library as the target oncelog_deps::NAME, which stays undefined if it is not installed.
# The installed package uses this too, so neither it nor the build needs pkg-config.
function(oncelog_import_library name header)
  string(TOUPPER ONCELOG_${name} prefix)
  find_path(${prefix}_INCLUDE_DIR ${header})
  string(REGEX REPLACE "^zlib$" z file ${name})
  find_library(${prefix}_LIBRARY ${file})
  mark_as_advanced(${prefix}_INCLUDE_DIR ${prefix}_LIBRARY)
  if(${prefix}_INCLUDE_DIR AND ${prefix}_LIBRARY AND NOT TARGET oncelog_deps::${name})
    add_library(oncelog_deps::${name} UNKNOWN IMPORTED)
    set_target_properties(oncelog_deps::${name} PROPERTIES
      IMPORTED_LOCATION ${${prefix}_LIBRARY}
      INTERFACE_INCLUDE_DIRECTORIES ${${prefix}_INCLUDE_DIR})
  endif()
endfunction()
