# Sam left a cake in the kitchen. Kim may eat it while Sam is out. Sam sees neither what Kim does nor
# the cake until back in the kitchen, and trusts Kim.
state:
  cake: [there, eaten]
  sam: [out, home, kitchen]
turns: [Kim, Sam]
actions:
  Kim:
    wait: {}
    eat:
      legal: cake == there and sam == out
      set: {cake: eaten}
  Sam:
    linger: {}
    walk:
      legal: sam != kitchen
      set: {sam: home if sam == out else kitchen}
minds:
  hungry:
    agent: Kim
    horizon: 2
    believes: {Sam: trusting}
    cares: {Sam: 0.8}
    goals:
      snack: {value: cake == eaten}
  trusting:
    agent: Sam
    horizon: 2
    believes: {Kim: honest}
    hidden: {cake: sam != kitchen, Kim: true}
    goals:
      treat: {value: (cake == there) * (0 if sam == out else 1 if sam == home else 2)}
  honest:
    agent: Kim
    horizon: 1
    goals:
      honour: {value: cake == there}
