# These fill and remount whole volumes, so only run.sh runs them, in a virtual machine.
if(NOT ONCELOG_ONLY_QUICK_TESTS)
  oncelog_build_test(vm oncelog::harness)
endif()
