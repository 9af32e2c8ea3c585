// `oncelog broker`. tests/clients has what real clients make of the broker.
#include "cli/shell.h"

namespace oncelog::test {
namespace {

class BrokerCommand : public ShellTest {
 protected:
  // Leaves its address in $address, and its process id in $broker.
  static std::string Started(const std::string& flags) {
    return "exec 3< <(exec oncelog broker " + flags +
           "); broker=$!; trap 'kill $broker 2>&- || :' EXIT; read -r address <&3\n";
  }
};

TEST_F(BrokerCommand, PrintsItsAddressWhenReadyAndServesTheTopics) {
  const std::string listing =
      Out(Started("--topic orders:3 --topic refunds") + "kcat -b $address -L");
  EXPECT_THAT(listing, testing::ContainsRegex("broker 1 at 127.0.0.1:[0-9]+"));
  EXPECT_THAT(listing, testing::HasSubstr("\"orders\" with 3 partitions"));
  EXPECT_THAT(listing, testing::HasSubstr("\"refunds\" with 1 partitions"));
}

TEST_F(BrokerCommand, EndsCleanlyOnASignal) {
  for (const std::string signal : {"TERM", "INT"}) {
    EXPECT_EQ(Out(Started("") + "kill -" + signal + " $broker; wait $broker; cat <&3"), "");
  }
}

TEST_F(BrokerCommand, TakesThePortItIsGivenUnlessThatIsInUse) {
  EXPECT_TRUE(Fails(Started("") + "oncelog broker --port ${address#*:}", 4, "in use"));
  EXPECT_EQ(Out(Started("") + "kill $broker; wait $broker; first=$address\n" +
                Started("--port ${first#*:}") + "[[ $address == $first ]] && echo same"),
            "same\n");
}

TEST_F(BrokerCommand, RefusesBadFlags) {
  EXPECT_TRUE(Fails("oncelog broker --port 65536", 2, "--port"));
  EXPECT_TRUE(Fails("oncelog broker --topic a:0", 2, "at least 1"));
  EXPECT_TRUE(Fails("oncelog broker --topic a:many", 2, "--topic"));
  EXPECT_TRUE(Fails("oncelog broker --topic 'a b'", 2, "--topic"));
  EXPECT_TRUE(Fails("oncelog broker --topic a:1 --topic a:2", 2, "two ways"));
}

}  // namespace
}  // namespace oncelog::test
