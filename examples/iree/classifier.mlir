// A quantised classifier of two layers: 16 int8 inputs, 8 hidden units, 4 scores.
func.func @classify(%input: tensor<1x16xi8>, %first: tensor<16x8xi8>, %second: tensor<8x4xi8>)
    -> tensor<1x4xi32> {
  %zeros8 = arith.constant dense<0> : tensor<1x8xi32>
  %sums = linalg.matmul ins(%input, %first : tensor<1x16xi8>, tensor<16x8xi8>)
      outs(%zeros8 : tensor<1x8xi32>) -> tensor<1x8xi32>

  // Back to int8: divide by 256, and clamp to 0..127.
  %shift = arith.constant dense<8> : tensor<1x8xi32>
  %largest = arith.constant dense<127> : tensor<1x8xi32>
  %scaled = arith.shrsi %sums, %shift : tensor<1x8xi32>
  %positive = arith.maxsi %scaled, %zeros8 : tensor<1x8xi32>
  %clamped = arith.minsi %positive, %largest : tensor<1x8xi32>
  %hidden = arith.trunci %clamped : tensor<1x8xi32> to tensor<1x8xi8>
  flow.tensor.trace "hidden" = [%hidden : tensor<1x8xi8>]

  %zeros4 = arith.constant dense<0> : tensor<1x4xi32>
  %scores = linalg.matmul ins(%hidden, %second : tensor<1x8xi8>, tensor<8x4xi8>)
      outs(%zeros4 : tensor<1x4xi32>) -> tensor<1x4xi32>
  return %scores : tensor<1x4xi32>
}
