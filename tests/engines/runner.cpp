// Runs one call of the kernels as a program, for builds that Python cannot load: another
// processor's, or one with sanitizers. Each field arrives as its size in bytes and its bytes, or
// as -1 and a number. Each array gets an allocation of exactly its size, and is written back.
#include <cstdio>
#include <memory>

#include "replay.cpp"

int main(int, char** arguments) {
  std::vector<int64_t> fields;
  std::vector<std::pair<std::unique_ptr<char[]>, int64_t>> arrays;
  for (int64_t size, field; std::fread(&size, 8, 1, stdin); fields.push_back(field)) {
    if (size < 0) {
      if (!std::fread(&field, 8, 1, stdin)) return 2;
      continue;
    }
    char* bytes = arrays.emplace_back(new char[size], size).first.get();
    if (size && !std::fread(bytes, size, 1, stdin)) return 2;
    field = int64_t(bytes);
  }
  bool training = !std::strcmp(arguments[1], "train");
  int status = training ? train((Training*)fields.data()) : predict((Prediction*)fields.data());
  for (auto& [bytes, size] : arrays) std::fwrite(bytes.get(), 1, size, stdout);
  return status;
}
