// ParseProperties(). Java's own reader is the judge in java_test.cc.
#include "oncelog/kafka.h"
#include "support/status.h"

namespace oncelog::test {
namespace {

using kafka::ParseProperties;

std::string AsUtf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes.push_back(static_cast<char>(big_endian ? unit >> 8 : unit));
    bytes.push_back(static_cast<char>(big_endian ? unit : unit >> 8));
  }
  return bytes;
}

TEST(PropertiesFile, ReadsJavasSyntax) {
  EXPECT_EQ(Must(ParseProperties(R"(
# A comment does not go on \
a=1
  ! nor is this one read
b : 2
c 3=4
d
a = replaced # and no comment
e\ f\:=\ x\t\u00e9\ud83d\ude00\\
list = one,\
       two,\

last=\)")),
            (Properties{{"a", "replaced # and no comment"},
                        {"b", "2"},
                        {"c", "3=4"},
                        {"d", ""},
                        {"e f:", " x\té😀\\"},
                        {"list", "one,two,"},
                        {"last", ""}}));
  EXPECT_EQ(Must(ParseProperties("")), Properties());
  EXPECT_EQ(Must(ParseProperties("a=1 \t\nb=2\\  ")), (Properties{{"a", "1"}, {"b", "2 "}}));
}

TEST(PropertiesFile, EveryWayOfSavingItGivesTheSame) {
  const std::u16string wide = u"\ufeffa=é\r\n\r\nb=x\\\r\n  y\r\n";
  for (const std::string& text : std::vector<std::string>{
           "a=é\nb=xy", "a=é\r\n\r\nb=x\\\r\n y\r\n", "a=é\rb=x\\\ry\r", "\ufeffa=é\nb=xy\n",
           "a=\xe9\nb=xy\n", AsUtf16(wide, false), AsUtf16(wide, true)}) {
    EXPECT_EQ(Must(ParseProperties(text)), (Properties{{"a", "é"}, {"b", "xy"}}));
  }
}

TEST(PropertiesFile, ErrorsGiveTheLineAndNotItsContent) {
  for (const char* bad : {"\\u12", "\\u12g4", "\\u+123", "\\ud83d", "C:\\users"}) {
    const auto result = ParseProperties(std::string("a=1\\\n2\n\nsasl.password=hunter2") + bad);
    EXPECT_ERROR(result, kInvalidArgument, "line 4");
    EXPECT_EQ(result.status().ToString().find("hunter2"), std::string::npos);
  }
  EXPECT_ERROR(ParseProperties(AsUtf16(u"a=1\n", false)), kInvalidArgument, "UTF-16");
  EXPECT_ERROR(ParseProperties(AsUtf16(u"\ufeffa=1\nb", false) + "x"), kInvalidArgument, "line 2");
}

}  // namespace
}  // namespace oncelog::test
