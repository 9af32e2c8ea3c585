oncelog_add_test(format absl::btree)
