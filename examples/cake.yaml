# predict: Sam comes home happy about a cake that Kim has eaten. Add `- Kim: wait` and `- Sam: walk`
# to see Sam find out.
theory: agents
situation:
  world: cake.world.yaml
  observer: hungry
  about: Sam
  history:
    - Kim: eat
    - Sam: walk
