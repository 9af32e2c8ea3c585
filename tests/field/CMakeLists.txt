oncelog_add_test(field oncelog::harness)
