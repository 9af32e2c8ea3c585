// A Java `.properties` file. It is only parsed: nothing connects.
#include "fuzz/fuzz.h"
#include "oncelog/error.h"
#include "oncelog/kafka.h"

namespace oncelog::fuzz {

void Fuzz(Input& input) {
  const auto properties = kafka::ParseProperties(input.ConsumeRemainingBytesAsString());
  Require(properties.ok() || ErrorOf(properties.status()) == Error::kInvalidArgument,
          "an undocumented error");
}

}  // namespace oncelog::fuzz
