"""The experiments of the two papers that the product builds on. Nothing here ships in a model.

Paper A: "Attention Mechanism-Based Feature Fusion and Degradation State Classification for Rolling
Bearing Performance Assessment".
Paper B: "Rolling Bearing Life Prediction Based on Improved Transformer Encoding Layer and Multi-Scale
Convolution".
"""
