// Hidden rules and plans that every program has, after its own.

// A formula that arrives in a variable is solved by these.
'&'(Left, Right) :- Left & Right.
'|'(Left, Right) :- Left | Right.
'not'(Formula) :- not Formula.
.findall(Template, Formula, List) :- .findall(Template, Formula, List).
.setof(Template, Formula, List) :- .setof(Template, Formula, List).
.count(Formula, Count) :- .count(Formula, Count).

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
@[atomic]
+!kqml_received(Sender, Performative, Content, _) <- .obey(Sender, Performative, Content).

-!kqml_received(Sender, askOne, Question, Id) <- .send(Sender, untell, Question, Id).
-!kqml_received(Sender, Performative, Content, _)[error_msg(Why)]
   <- .log(warning, "cannot handle ", Performative, " ", Content, " from ", Sender, ": ", Why).

'{answer}'(Question, Answer) :- Question[|Annotations] & .as_answer(Question, Annotations, Answer).
