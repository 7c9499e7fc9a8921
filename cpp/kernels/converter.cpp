#include "kernels/converter.h"

namespace fxnn {
namespace {

// Lengthens each array that is in use, so that whole vectors can be loaded from any channel on.
void repeat(Scaling& scaling, size_t length) {
  for (auto* numbers : {&scaling.lefts, &scaling.multipliers, &scaling.ties, &scaling.addends, &scaling.shifts}) {
    const size_t given = numbers->size();
    for (size_t i = given; given && i < length; ++i) numbers->push_back((*numbers)[i - given]);
  }
}

Stages stages_of(const Scaling& s) {
  const auto data = [](const Aligned<int32_t>& numbers) { return numbers.empty() ? nullptr : numbers.data(); };
  return {s.offset,     data(s.lefts),   data(s.multipliers), s.product_addend,
          data(s.ties), data(s.addends), data(s.shifts)};
}

}  // namespace

Converter::Converter(std::vector<Scaling> terms, Scaling scaling, size_t channels, int32_t zero_point, int32_t low,
                     int32_t high)
    : terms_(std::move(terms)),
      scaling_(std::move(scaling)),
      period_((kOverrun + channels - 1) / channels * channels),
      zero_point_(zero_point),
      low_(low),
      high_(high) {
  for (Scaling& term : terms_) repeat(term, period_ + kOverrun);
  repeat(scaling_, period_ + kOverrun);
}

void Converter::operator()(Path path, Codes first, Codes second, Codes to, size_t count) const {
  const size_t terms = terms_.empty() ? 1 : 2;
  Conversion work{terms, {first, second}, {}, stages_of(scaling_), period_, zero_point_, low_, high_, to, count};
  for (size_t i = 0; i < terms_.size(); ++i) work.term_stages[i] = stages_of(terms_[i]);
  kernels_of(path).convert(work);
}

std::optional<Rectifier> Converter::as_rectifier() const {
  const Stages stages = stages_of(scaling_);
  if (!terms_.empty() || !stages.only_shifts() || zero_point_ || low_) return std::nullopt;
  return Rectifier{stages.shifts, high_};
}

Step convert(std::vector<Buffer> from, Buffer to, Converter converter) {
  return {[=](Tile& tile) {
    const size_t count = tile.count(to);
    Codes sources[2] = {};
    for (size_t i = 0; i < from.size(); ++i) {
      sources[i] = tile[from[i]];
      if (size_of(sources[i].type) <= 4) continue;
      // The step before needed more room than its results do.
      int32_t* narrowed = tile.scratch<int32_t>(i, count);
      load(tile.path, sources[i], count, narrowed);
      sources[i] = {narrowed, Type::i32};
    }
    converter(tile.path, sources[0], sources[1], tile[to], count);
  }};
}

}  // namespace fxnn
