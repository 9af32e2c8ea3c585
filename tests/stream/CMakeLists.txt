oncelog_add_test(stream oncelog::harness)
