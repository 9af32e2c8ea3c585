oncelog_add_test(state absl::btree)
