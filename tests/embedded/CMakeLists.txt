oncelog_add_test(embedded)
