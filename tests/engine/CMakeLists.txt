oncelog_add_test(engine absl::btree)
