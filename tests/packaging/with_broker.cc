// A user's program that needs the component broker. It exits with 0 if one starts.
#include <oncelog/broker.h>

int main() {
  const auto log = oncelog::Log::OpenInMemory().value();
  return oncelog::harness::Broker::Start(*log).value()->address().starts_with("127.0.0.1:") ? 0 : 1;
}
