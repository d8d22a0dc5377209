       IDENTIFICATION DIVISION.
       PROGRAM-ID. DYB230.
      * SET FARM SHOP DEBTS OFF AGAINST MILK PAY.  BOTH FILES ARE
      * IN MEMBER ORDER.  THE OLDEST DEBT IS CLEARED FIRST.
      * 09/99  A REBATE FOR CLEARING THE WHOLE ACCOUNT.
       ENVIRONMENT DIVISION.
       INPUT-OUTPUT SECTION.
       FILE-CONTROL.
           SELECT PAY-FILE ASSIGN TO PAYFILE FILE STATUS PAY-FS.
           SELECT SHP-FILE ASSIGN TO DYSHOP
               ORGANIZATION INDEXED ACCESS SEQUENTIAL
               RECORD KEY SHP-MEMBER FILE STATUS SHP-FS.
       DATA DIVISION.
       FILE SECTION.
       FD  PAY-FILE.
       COPY DYPAYR.
       FD  SHP-FILE.
       COPY DYSHOP.
       WORKING-STORAGE SECTION.
       01  PAY-FS                  PIC XX.
       01  SHP-FS                  PIC XX.
       01  WS-AGE                  PIC S9(4) COMP.
       01  WS-CLAIM                PIC S9(7)V99 COMP-3.
       01  WS-CAP                  PIC S9(7)V99 COMP-3.
       01  WS-LEFT                 PIC S9(7)V99 COMP-3.
       01  WS-REBATE               PIC S9(5)V99 COMP-3.
       01  WS-DRY-DEBT             PIC S9(9)V99 COMP-3 VALUE 0.
       COPY DYERRW.
       PROCEDURE DIVISION.
       A-CONTROL SECTION.
       A-010.
           OPEN I-O PAY-FILE SHP-FILE.
           READ PAY-FILE.
           READ SHP-FILE.
           PERFORM B-MATCH
               UNTIL PAY-FS NOT = '00' OR SHP-FS NOT = '00'.
           DISPLAY 'DY239I OWED WITH NO MILK ' WS-DRY-DEBT.
           CLOSE PAY-FILE SHP-FILE.
           STOP RUN.
       B-MATCH SECTION.
       B-010.
           IF PAY-MEMBER < SHP-MEMBER
               READ PAY-FILE
               GO TO B-999.
           IF PAY-MEMBER > SHP-MEMBER
               ADD SHP-BAL TO WS-DRY-DEBT
           ELSE
               PERFORM C-CLAIM
               PERFORM D-CAP
               PERFORM E-REBATE
               PERFORM F-ALLOCATE
               PERFORM G-POST.
           READ SHP-FILE.
       B-999.
           EXIT.
       C-CLAIM SECTION.
       C-010.
           SUBTRACT SHP-DISPUTED FROM SHP-BAL GIVING WS-CLAIM.
           IF SHP-OPEN AND SHP-SETOFF-PCT < 100
               SUBTRACT SHP-AGED(1) FROM WS-CLAIM.
           IF WS-CLAIM < 5
               MOVE ZERO TO WS-CLAIM.
       D-CAP SECTION.
       D-010.
           IF SHP-LEGAL
               MOVE PAY-NET TO WS-CAP
           ELSE
               IF SHP-STOPPED AND SHP-SETOFF-PCT < 50
                   COMPUTE WS-CAP = PAY-NET / 2
               ELSE
                   COMPUTE WS-CAP = PAY-NET * SHP-SETOFF-PCT / 100.
       D-020.
           IF PAY-HELD OR WS-CAP < ZERO
               MOVE ZERO TO PAY-SHOP
           ELSE
               COMPUTE PAY-SHOP = FUNCTION MIN(WS-CLAIM WS-CAP).
       E-REBATE SECTION.
       E-010.
           MOVE ZERO TO WS-REBATE.
           IF PAY-SHOP = SHP-BAL AND SHP-AGED(3) = ZERO
              AND SHP-AGED(4) = ZERO
               COMPUTE WS-REBATE ROUNDED = PAY-SHOP * 0.015
               SUBTRACT WS-REBATE FROM PAY-SHOP.
           ADD PAY-SHOP WS-REBATE GIVING WS-LEFT.
       F-ALLOCATE SECTION.
       F-010.
           SUBTRACT WS-LEFT FROM SHP-BAL.
           PERFORM VARYING WS-AGE FROM 4 BY -1 UNTIL WS-AGE < 1
               IF SHP-AGED(WS-AGE) > WS-LEFT
                   SUBTRACT WS-LEFT FROM SHP-AGED(WS-AGE)
                   MOVE ZERO TO WS-LEFT
               ELSE
                   SUBTRACT SHP-AGED(WS-AGE) FROM WS-LEFT
                   MOVE ZERO TO SHP-AGED(WS-AGE)
               END-IF
           END-PERFORM.
       F-020.
           IF SHP-STOPPED AND SHP-AGED(4) NOT > ZERO
              AND SHP-BAL < SHP-LIMIT * 0.8
               MOVE SPACE TO SHP-STOP
               DISPLAY 'DY231I STOP LIFTED ' SHP-MEMBER.
       G-POST SECTION.
       G-010.
           IF PAY-SHOP = ZERO
               GO TO G-999.
           SUBTRACT PAY-SHOP FROM PAY-NET.
           REWRITE PAY-REC.
           REWRITE SHP-REC.
           IF SHP-FS NOT = '00'
               MOVE 'DY232F REWRITE SHOP' TO ERR-TEXT
               MOVE SHP-FS TO ERR-STATUS
               MOVE SHP-MEMBER TO ERR-MEMBER
               CALL 'DYS990' USING ERR-AREA.
       G-999.
           EXIT.
