oncelog_add_test(client)
