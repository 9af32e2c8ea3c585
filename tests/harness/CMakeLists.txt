oncelog_add_test(harness oncelog::harness)
