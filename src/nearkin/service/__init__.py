"""The HTTP service. See docs/serving.md.

`http` turns a request into a call of one of the `routes`. A write goes to the `log` and then into a new
`view`, before the reply; `live` updates the model behind that. A read hands the current view to `answers`.
"""
