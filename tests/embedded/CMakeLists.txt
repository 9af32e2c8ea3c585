oncelog_add_test(embedded oncelog::harness)
