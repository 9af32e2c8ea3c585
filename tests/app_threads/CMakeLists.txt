oncelog_add_test(app_threads oncelog::harness)
