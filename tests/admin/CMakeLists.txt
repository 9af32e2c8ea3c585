oncelog_add_test(admin)
