# A user's project that finds an installed oncelog.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)

# As a program for release 1.0 asks.
find_package(oncelog 1.0 REQUIRED ${COMPONENTS})

add_compile_options(-Wall -Wextra -Wconversion)
set(CMAKE_COMPILE_WARNING_AS_ERROR ON)
include(../programs.cmake)
if(TARGET whole_api)  # The file is never edited, so a warning that is new must not stop it.
  set_property(TARGET whole_api PROPERTY COMPILE_WARNING_AS_ERROR OFF)
endif()
