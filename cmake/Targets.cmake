# The headers hold inline code and layouts, which a minor release may change.
set(ONCELOG_SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# The test builds are large, and most of CI's time goes to compiling them.
set(ONCELOG_QUICKER_COMPILE "")
if(ONCELOG_BUILD_TESTS AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # The compiler collects no garbage until it has 1 GiB. The code comes out the same.
  set(ONCELOG_QUICKER_COMPILE --param=ggc-min-heapsize=1048576)
elseif(ONCELOG_ONLY_QUICK_TESTS AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  # A sanitizer's checks make each inlined copy dear.
  set(ONCELOG_QUICKER_COMPILE
      -mllvm=-inline-threshold=30 -mllvm=-inlinehint-threshold=60 -mllvm=-fast-isel)
endif()

# Settings that every target of this project shares. None reaches a target that links to it.
function(oncelog_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wconversion -Wno-sign-conversion -Wshadow)
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wthread-safety>)
  # In a unity build, g++ takes each source file for a header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    target_compile_options(${target} PRIVATE -Wno-restrict)  # It misreads "text" + std::string.
  elseif(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # Many of its warnings are the optimiser's guesses, which differ with each version of it and of
    # Abseil. Those of a g++ that CI does not run must not keep anyone from the tests.
    set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR OFF)
    target_compile_options(${target} PRIVATE -Wno-array-bounds)  # It misreads Abseil's B-tree.
  endif()
  target_compile_options(${target} PRIVATE ${ONCELOG_QUICKER_COMPILE})
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
  get_target_property(type ${target} TYPE)
  if(type MATCHES "(STATIC|SHARED)_LIBRARY")
    oncelog_configure_library(${target})
  endif()
endfunction()

# Even a static library is position-independent, so that a host can put it in a plugin. So static
# and shared builds have the same objects, and a switch between them only links again.
function(oncelog_configure_library target)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON DEFINE_SYMBOL ""
    VERSION ${PROJECT_VERSION} SOVERSION ${ONCELOG_SOVERSION})
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
  if(NOT (BUILD_SHARED_LIBS AND ONCELOG_BUILD_TESTS))
    set_target_properties(${target} PROPERTIES
      CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  endif()
endfunction()

# Gives the target those of the named codecs that were found, and ONCELOG_HAVE_NAME for each.
function(oncelog_link_codecs target)
  foreach(codec ${ARGN})
    if(ONCELOG_WITH_${codec})
      string(TOLOWER ${codec} library)
      target_compile_definitions(${target} PRIVATE ONCELOG_HAVE_${codec})
      target_link_libraries(${target} PRIVATE oncelog_deps::${library})
    endif()
  endforeach()
endfunction()

# The source files in and under the given folders, which are relative to the calling one.
function(oncelog_sources result)
  list(TRANSFORM ARGN APPEND "/*.cc" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()
