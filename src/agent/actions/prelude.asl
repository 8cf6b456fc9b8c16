// Hidden rules and plans that every program has, after its own.

// A formula that arrives in a variable is solved by these.
'&'(Left, Right) :- Left & Right.
'|'(Left, Right) :- Left | Right.
'not'(Formula) :- not Formula.
.findall(Template, Formula, List) :- .findall(Template, Formula, List).
.setof(Template, Formula, List) :- .setof(Template, Formula, List).
.count(Formula, Count) :- .count(Formula, Count).
.eval(Truth, Formula) :- .eval(Truth, Formula).

// Messages. `tell`, `untell`, `achieve` and `signal` come here only if the program has plans of
// its own for `kqml_received`.
+!kqml_received(Sender, askOne, Question, Id) : '{answer}'(Question, Answer)
   <- .send(Sender, tell, Answer, Id).
+!kqml_received(Sender, askOne, Question, Id)
   <- .add_nested_source(Question, Sender, Asked);
      ?Asked;
      .remove_source_annot(Asked, Answer);
      .send(Sender, tell, Answer, Id).
+!kqml_received(Sender, askAll, Question, Id)
   <- .findall(Answer, '{answer}'(Question, Answer), Answers);
      .send(Sender, tell, Answers, Id).
+!kqml_received(Sender, askHow, Trigger, Id)
    <- .relevant_plans(Trigger, Plans); .send(Sender, tellHow, Plans, Id).
@[atomic] +!kqml_received(Sender, tellHow, Plans, _) <- .add_plan(Plans, Sender).
@[atomic] +!kqml_received(Sender, untellHow, Labels, _) <- .remove_plan(Labels, Sender).
@[atomic] +!kqml_received(_, unachieve, Goal, _) <- .drop_desire(Goal).
@[atomic] +!kqml_received(Sender, tell, Rule, _) : .type(Rule, rule) <- +Rule[source(Sender)].
@[atomic]
+!kqml_received(Sender, Performative, Content, _) <- .obey(Sender, Performative, Content).

-!kqml_received(Sender, askOne, Question, Id) <- .send(Sender, untell, Question, Id).
-!kqml_received(Sender, Performative, Content, _)[error_msg(Why)]
   <- .log(warning, "cannot handle ", Performative, " ", Content, " from ", Sender, ": ", Why).

'{answer}'(Question, Answer) :- Question[|Annotations] & .as_answer(Question, Annotations, Answer).

// An ask with a list of receivers asks them all at once, and gives the answers that came in time.
+!'{ask each}'(Receivers, Performative, Question, Answers, Timeout)
    <- !'{ask at once}'(Receivers, Performative, Question, Timeout, Came);
       if (Came == [] & Receivers \== []) { Answers = timeout } else { Answers = Came }.
+!'{ask at once}'([], _, _, _, []).
+!'{ask at once}'([To | Others], Performative, Question, Timeout, Came)
    <- .send(To, Performative, Question, Answer, Timeout)
       |&| !'{ask at once}'(Others, Performative, Question, Timeout, Rest);
       if (Answer == timeout) { Came = Rest } else { Came = [Answer | Rest] }.

// Events for sub-plans. The program's own come before the last of these.
+!'{offer}'(Event) <- .offer_to_subplans(Event).
+!'{sub-plan}'(_, _).

// Timers.
+!'{at}'(Milliseconds, Event) <- .wait(Milliseconds); .signal(Event).
+!'{deadline}'(Milliseconds, Goal) <- .wait(Milliseconds); .deadline_reached(Goal).

// A statement that arrives in a variable is run by these.
+!'{run}'({}).
+!'{run}'({!Goal}) <- !Goal.
+!'{run}'({!!Goal}) <- !!Goal.
+!'{run}'({?Formula}) <- ?Formula.
+!'{run}'({+Belief}) <- +Belief.
+!'{run}'({+>Belief}) <- +>Belief.
+!'{run}'({++Belief}) <- ++Belief.
+!'{run}'({-Belief}) <- -Belief.
+!'{run}'({--Belief}) <- --Belief.
+!'{run}'({-+Belief}) <- -+Belief.
+!'{run}'('{if}'(Condition, Then, Else)) <- if (Condition) { Then } else { Else }.
+!'{run}'('{for}'(Formula, Body)) <- for (Formula) { Body }.
+!'{run}'('{while}'(Condition, Body)) <- while (Condition) { Body }.
+!'{run}'('{|&|}'(Left, Right)) <- Left |&| Right.
+!'{run}'('{|||}'(Left, Right)) <- Left ||| Right.
+!'{run}'({First; Rest}) : not .type(First, plan) | Rest \== {} <- First; Rest.

