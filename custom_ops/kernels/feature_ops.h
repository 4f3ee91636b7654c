// The arguments of the feature ops, checked once for all devices.
#pragma once

#include "kernels/call.h"

namespace pointseg {

// Values and a table of their rows, as most of these ops take.
struct Lists {
  Lists(const Call& call, const char* name, int64_t channels = kAnySize)
      : values(call.InputMatrix(name, kAnySize, channels)),
        table(call.InputMatrix<int32_t>("indices")),
        n(values.rows),
        c(values.columns),
        m(table.rows),
        k(table.columns) {}

  const Values values;
  const Table table;
  const int64_t n, c, m, k;
};

inline void CallGroup(Call& call) {
  const auto [values, table, n, c, m, k] = Lists(call, "values");
  call.Run(Group{values, table, call.Output(0, {m, k, c})});
}

inline void CallGroupGrad(Call& call) {
  const auto [values, table, n, c, m, k] = Lists(call, "values");
  call.Run(GroupGrad{values, table, call.Input("gradient", {m, k, c}), call.Output(0, {n, c})});
}

inline void CallWeightedGroup(Call& call) {
  const auto [values, table, n, c, m, k] = Lists(call, "values");
  call.Run(WeightedGroup{values, table, call.Input("weights", {m, k}), call.Output(0, {m, c})});
}

inline void CallWeightedGroupGrad(Call& call) {
  const auto [values, table, n, c, m, k] = Lists(call, "values");
  call.Run(WeightedGroupGrad{values, table, call.Input("weights", {m, k}), call.Input("gradient", {m, c}),
                             call.Output(0, {n, c}), call.Output(1, {m, k})});
}

inline void CallNeighborMax(Call& call) {
  const auto [values, table, n, c, m, k] = Lists(call, "values");
  call.Run(NeighborMax{values, table, call.Output(0, {m, c})});
}

inline void CallNeighborMaxGrad(Call& call) {
  const auto [values, table, n, c, m, k] = Lists(call, "values");
  call.Run(NeighborMaxGrad{values, table, call.Input("output", {m, c}), call.Input("gradient", {m, c}),
                           call.Output(0, {n, c})});
}

inline void CallNeighborAttention(Call& call) {
  const auto [keys, table, n, c, m, k] = Lists(call, "keys");
  call.Run(NeighborAttention{keys, table, call.Input("queries", {m, c}), call.Output(0, {m, c})});
}

inline void CallNeighborAttentionGrad(Call& call) {
  const auto [keys, table, n, c, m, k] = Lists(call, "keys");
  call.Run(NeighborAttentionGrad{keys, table, call.Input("queries", {m, c}), call.Input("output", {m, c}),
                                 call.Input("gradient", {m, c}), call.Output(1, {n, c}),
                                 call.Output(0, {m, c})});
}

inline void CallNeighborMoments(Call& call) {
  const auto [points, table, n, c, m, k] = Lists(call, "points", 3);
  call.Run(NeighborMoments{points, table, call.Input("queries", {m, 3}), call.Output(0, {m, kMoments})});
}

inline void CallChannelMoments(Call& call) {
  const Values values = call.InputMatrix("values");
  call.Run(ChannelMoments{values, call.Output(0, {values.columns}), call.Output(1, {values.columns})});
}

inline void CallChannelMomentsGrad(Call& call) {
  const Values values = call.InputMatrix("values");
  const int64_t c = values.columns;
  call.Run(ChannelMomentsGrad{values, call.Input("mean", {c}), call.Input("mean_gradient", {c}),
                              call.Input("variance_gradient", {c}), call.OutputOver(0, 0)});
}

inline void CallScaleShift(Call& call) {
  const Values values = call.InputMatrix("values");
  const int64_t c = values.columns;
  call.Run(ScaleShift{values, call.Input("scale", {c}), call.Input("shift", {c}), call.attributes.relu,
                      call.OutputOver(0, 0)});
}

inline void CallScaleShiftGrad(Call& call) {
  const Values values = call.InputMatrix("values");
  const int64_t c = values.columns;
  call.Run(ScaleShiftGrad{values, call.Input("scale", {c}), call.Input("shift", {c}),
                          call.Input("gradient", {values.rows, c}), call.attributes.relu,
                          call.OutputOver(3, 0), call.Output(1, {c}), call.Output(2, {c})});
}

}  // namespace pointseg
