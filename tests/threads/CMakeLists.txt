oncelog_add_test(threads oncelog::harness)
# Unlike other tests, these spend much of their time in the model.
target_compile_options(threads_test PRIVATE -O1)
