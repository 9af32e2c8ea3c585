oncelog_add_test(os oncelog::harness)
