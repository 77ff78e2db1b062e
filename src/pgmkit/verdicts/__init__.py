"""Whether a sampler's draws come from the distribution that they should.

``comparison`` is the way in. ``pairing`` and ``networks`` split the draws into ``parameters``, and
give each its exact distribution, from ``distributions`` or ``multivariate``. ``examination`` then
runs the ``marginal_tests`` and the ``joint_tests``, which rest on ``transforms``, ``mixing`` and
``significance``. ``reasons`` and ``summaries`` put what they found into words and tables.
"""
