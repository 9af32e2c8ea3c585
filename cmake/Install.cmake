# Installs the libraries, the tool, and the files that find_package and pkg-config read. Every path
# in them is relative, so the prefix can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/oncelog)

# The pkg-config modules of the given CMake targets, as the value of a Requires field.
function(oncelog_pc_modules result)
  set(modules ${ARGN})
  list(FILTER modules INCLUDE REGEX "^(absl::|oncelog)")
  list(TRANSFORM modules REPLACE "^absl::" "absl_")
  list(TRANSFORM modules REPLACE "^oncelog_deps::(lz4|zstd)$" "lib\\1")
  list(TRANSFORM modules REPLACE "^oncelog::harness$" "oncelog-harness")
  list(TRANSFORM modules REPLACE "^oncelog(_deps)?::" "")
  list(JOIN modules ", " modules)
  set(${result} ${modules} PARENT_SCOPE)
endfunction()

function(oncelog_install_pc target description)
  get_target_property(all ${target} LINK_LIBRARIES)
  get_target_property(public ${target} INTERFACE_LINK_LIBRARIES)
  if(BUILD_SHARED_LIBS)
    list(REMOVE_ITEM all ${public})
    oncelog_pc_modules(requires ${public})
    oncelog_pc_modules(requires_private ${all})
  else()  # With only an archive installed, users should not have to say --static.
    oncelog_pc_modules(requires ${all})
  endif()
  set(pc_dir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
  file(RELATIVE_PATH to_prefix ${pc_dir} ${CMAKE_INSTALL_PREFIX})
  string(REGEX REPLACE "/$" "" to_prefix ${to_prefix})
  file(RELATIVE_PATH libdir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
  file(RELATIVE_PATH includedir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  string(REPLACE _ - module ${target})
  configure_file(cmake/oncelog.pc.in ${module}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${module}.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)
endfunction()

# Installs `target` as oncelog::NAME.
function(oncelog_install_library target name description)
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name} INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${target} EXPORT ${name}-targets
          ARCHIVE COMPONENT development
          LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ${name}-targets NAMESPACE oncelog:: DESTINATION ${config_dir}
          COMPONENT development)
  oncelog_install_pc(${target} "${description}")
endfunction()

oncelog_install_library(oncelog oncelog "${PROJECT_DESCRIPTION}")
oncelog_install_library(oncelog_harness harness "Finds exactly-once bugs in oncelog applications")
oncelog_install_library(oncelog_broker broker "A test double for Kafka, over an oncelog")
if(TARGET oncelog_kafka)
  oncelog_install_library(oncelog_kafka kafka "A Kafka cluster as an oncelog backend")
else()
  list(APPEND left_out PATTERN kafka.h EXCLUDE)
endif()
if(TARGET oncelog_disk_state)
  oncelog_install_library(oncelog_disk_state disk_state "Keeps oncelog's keyed state on disk")
else()
  list(APPEND left_out PATTERN disk_state.h EXCLUDE)
endif()
install(DIRECTORY include/oncelog TYPE INCLUDE COMPONENT development ${left_out})

configure_package_config_file(cmake/oncelogConfig.cmake.in oncelogConfig.cmake
                              INSTALL_DESTINATION ${config_dir} NO_SET_AND_CHECK_MACRO
                              NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(oncelogConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/oncelogConfig.cmake
              ${PROJECT_BINARY_DIR}/oncelogConfigVersion.cmake cmake/ImportLibrary.cmake
        DESTINATION ${config_dir} COMPONENT development)
install(FILES LICENSE README.md TYPE DOC COMPONENT development)
install(DIRECTORY docs TYPE DOC COMPONENT development)

if(TARGET oncelog_cli)
  if(BUILD_SHARED_LIBS)
    file(RELATIVE_PATH to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_target_properties(oncelog_cli PROPERTIES INSTALL_RPATH $ORIGIN/${to_lib})
  endif()
  set_target_properties(oncelog_cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS oncelog_cli COMPONENT tool)
endif()
