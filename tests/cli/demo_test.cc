// The demo, and the audit on which its verdict rests.
#include <string>
#include <vector>

#include "cli/shell.h"
#include "settlement/audit.h"
#include "support/scale.h"

namespace oncelog::test {
namespace {

TEST(Audit, FindsEachKindOfDiscrepancy) {
  const std::vector<settlement::Transfer> transfers = {{"a", "b", 5}, {"b", "b", 0}};
  const auto audit = [&](const std::vector<std::string>& entries_of_a) {
    settlement::Auditor auditor(transfers);
    for (const char* entry : {"0 5 5", "1 0 5", "1 0 5"}) auditor.Add("b", entry);
    for (const std::string& entry : entries_of_a) auditor.Add("a", entry);
    const settlement::Findings found = auditor.Finish();
    return std::tuple(found.clean(), found.duplicates, found.missing, found.strays,
                      found.balances_right);
  };
  EXPECT_EQ(audit({"0 -5 -5"}), std::tuple(true, 0, 0, 0, 2));
  EXPECT_EQ(audit({"0 -5 -5", "0 -5 -5"}), std::tuple(false, 1, 0, 0, 2));
  EXPECT_EQ(audit({}), std::tuple(false, 0, 1, 0, 1));
  EXPECT_EQ(audit({"0 -5 -5", "2 0 -5", "0 1 -5", "x"}), std::tuple(false, 0, 0, 3, 2));
  EXPECT_EQ(audit({"0 -5 -10"}), std::tuple(false, 0, 0, 0, 1));
}

#ifdef ONCELOG_HAVE_DEMO
using Demo = ShellTest;

TEST_F(Demo, SettlesEachTransferOnceThoughTheWorkerIsKilled) {
  const std::string count = kSanitized ? "10000" : "50000";
  EXPECT_THAT(
      Out("oncelog_demo --keep log --transfers " + count),
      testing::ContainsRegex("SIGKILL 8 of 8.*\nin +" + count + "\nout +" + count +
                             "\nduplicates +0\nmissing +0\nbalances right +1000 of 1000\n"));
  EXPECT_EQ(std::stoi(Out("oncelog consume log ledger | wc -l")), 2 * std::stoi(count));
}

TEST_F(Demo, ReadsACsvAsPeopleSaveIt) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"a,b,0.1", " 0.10  b\n"},
      {"\xef\xbb\xbfTransfers, May;;\r\n\r\nAmount;From;To\r\n1.234;a;\"b; \"\"c\"\"\"\r\n;;\r\n"
       "0,50;a;\"b; \"\"c\"\"\"\r\n",
       " -1234.50  a\n"},
      {"Title\npayer\tpayee\tsum\na\tb\t$1,000.005\nb\ta\t-0.1\n", " 1000.105  b\n"},
      {"a,b,92233720368547758.07\n", "\n92233720368547758.07  b\n"},
  };
  for (const auto& [csv, balance] : cases) {
    Write("in.csv", csv);
    EXPECT_THAT(Out("oncelog_demo in.csv"), testing::ContainsRegex("SIGKILL 8 of 8.*" + balance));
  }
  EXPECT_EQ(Out("ls"), "in.csv\n");
}

TEST_F(Demo, WarnsOfAccountsThatLookAlike) {
  Write("in.csv", "bob,Zoë,1\nBOB.,Zoe\u0308,1\nal\x1b\xc2\x9b,al,1\n");
  const Ran ran = Run("oncelog_demo in.csv");
  EXPECT_THAT(ran.err,
              testing::ContainsRegex("line 2: 'BOB.' .* 'bob'.*\n.*line 2: .* 'Zoë'[^\n]*\n$"));
  EXPECT_THAT(ran.out, testing::HasSubstr("-1.00  al\\x1b\\xc2\\x9b\n"));
}

TEST_F(Demo, NamesTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"\xff\xfe"
       "a",
       "line 1: the text is UTF-16"},
      {"from,to,amount\n", "no transfers"},
      {"a,b,1\na,b,1.234\n", "line 2: '1.234' is ambiguous"},
      {"a;b;1.5\n\na;b;1,5\n", "line 3: '1,5' is not an amount"},
      {"a,b,1\na,b,1e3\x1b\n", "line 2: '1e3\\x1b' is not an amount"},
      {"a,b,1\na,b,1,234.50\n", "line 2: it has 4 cells"},
      {"from,to,amount,note\na,b,1,234.50,\n", "line 2: it has 5 cells"},
      {"a,b\na,b,1\n", "line 1: a cell is empty or missing"},
      {"a,b,ten\na,b,1\n", "line 1: 'ten' is not an amount"},
      {"a,b,1\n\"a,b,1\n", "line 2: a quote is not closed"},
      {"a,b,$1\na,b,€1\n", "line 2: it is in €"},
      {"a,b,99999999999999999999\n", "line 1: '99999999999999999999' is too large"},
      {"a,b,92233720368547758.07\nc,b,0.01\n", "line 2: with '0.01' the total is too large"},
  };
  for (const auto& [csv, message] : cases) {
    Write("in.csv", csv);
    EXPECT_TRUE(Fails("oncelog_demo in.csv", 2, message));
  }
  EXPECT_TRUE(Fails("oncelog_demo missing.csv", 2, "No such file"));
}
#endif

}  // namespace
}  // namespace oncelog::test
