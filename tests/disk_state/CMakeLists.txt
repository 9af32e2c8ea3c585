if(TARGET oncelog_disk_state)
  oncelog_add_test(disk_state oncelog::disk_state oncelog::harness)
  target_compile_definitions(disk_state_test PRIVATE
    ONCELOG_FROZEN_V1_1="${PROJECT_SOURCE_DIR}/tests/frozen/v1_1")
  if(ONCELOG_ONLY_QUICK_TESTS)  # The kills with state in memory reach no code that the others miss.
    set_tests_properties(disk_state PROPERTIES ENVIRONMENT GTEST_FILTER=-OnDisk/Kills.*/false)
  endif()
else()
  message(WARNING "oncelog: state on disk is not tested, because ONCELOG_WITH_DISK_STATE is off")
endif()
