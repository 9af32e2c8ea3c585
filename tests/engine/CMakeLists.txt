oncelog_add_test(engine oncelog::harness absl::btree)
