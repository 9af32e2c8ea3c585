oncelog_add_test(stream oncelog::harness)
target_compile_definitions(stream_test PRIVATE
  ONCELOG_FROZEN_V1="${PROJECT_SOURCE_DIR}/tests/frozen/v1")
