// A field that is read without its lock. Lint and the clang builds must refuse this file.
#include "os/sync.h"

namespace oncelog::test {

struct Account {
  os::Mutex mutex;
  int balance ABSL_GUARDED_BY(mutex) = 0;
};

int BalanceOf(const Account& account) { return account.balance; }

}  // namespace oncelog::test
