oncelog_add_test(storage oncelog::harness)
