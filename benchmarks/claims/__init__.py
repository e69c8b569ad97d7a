"""How well figures and quotations are traced.

The deliverables are model-written and model-labelled, in English, German, French and Chinese, from
public pages and tables and without sight of the tracer. A program plants one fault at a time, in
any labelled figure but a small count. The tracer's thresholds, and the weights by which it believes
a sum, come from the set `tuning`.
"""
