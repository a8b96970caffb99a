# explain, or decide: the seller scowled at 70 and refused. What is his limit, and what next?
theory: agents
situation:
  world: negotiation.world.yaml
  observer: buyer
  about: seller
  history:
    - buyer: offer 70
      cues: [{looks: {anger: 0.9, sadness: 0.06, neutral: 0.04}}]
    - seller: refuse
