# explain: we did not see the choices, but she looks guilty and pleased. What happened, and what is she like?
theory: game
situation: {game: split-or-steal, pot: 10000}
cues:
  - felt: {guilt: 0.8, joy: 0.7}
