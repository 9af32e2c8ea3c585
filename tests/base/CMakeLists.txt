oncelog_add_test(base)
