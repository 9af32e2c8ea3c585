// The demo's CSV.
#include "demo/csv/statement.h"
#include "fuzz/fuzz.h"

namespace oncelog::fuzz {

void Fuzz(Input& input) {
  demo::ParseStatement(input.ConsumeRemainingBytesAsString()).IgnoreError();
}

}  // namespace oncelog::fuzz
