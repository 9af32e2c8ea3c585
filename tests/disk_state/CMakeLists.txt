if(TARGET oncelog_disk_state)
  oncelog_add_test(disk_state oncelog::disk_state oncelog::harness)
  target_compile_definitions(disk_state_test PRIVATE
    ONCELOG_FROZEN_V1_1="${PROJECT_SOURCE_DIR}/tests/frozen/v1_1")
else()
  message(WARNING "oncelog: state on disk is not tested, because ONCELOG_WITH_DISK_STATE is off")
endif()
