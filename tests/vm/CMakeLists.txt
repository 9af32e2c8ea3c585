# These fill and remount whole volumes, so only run.sh runs them, in a virtual machine.
oncelog_build_test(vm oncelog::harness)
