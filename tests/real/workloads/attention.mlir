!T = tensor<64x64xf32>
func.func @main(%x: !T) -> !T {
  %zero = arith.constant dense<0.0> : !T
  %empty = tensor.empty() : !T
  %turned = linalg.transpose ins(%x : !T) outs(%empty : !T) permutation = [1, 0]
  %queries = linalg.matmul ins(%x, %x : !T, !T) outs(%zero : !T) -> !T
  %keys = linalg.matmul ins(%turned, %x : !T, !T) outs(%zero : !T) -> !T
  %values = linalg.matmul ins(%x, %turned : !T, !T) outs(%zero : !T) -> !T
  %scores = linalg.matmul ins(%queries, %keys : !T, !T) outs(%zero : !T) -> !T
  %weights = linalg.softmax dimension(1) ins(%scores : !T) outs(%empty : !T) -> !T
  %mixed = linalg.matmul ins(%weights, %values : !T, !T) outs(%x : !T) -> !T
  return %mixed : !T
}
