oncelog_add_test(storage absl::btree)
